"""CREATE TEMPLATE: queries with parameters, and the library of those that come built in."""
