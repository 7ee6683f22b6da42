"""The one conversion from what any format holds to a column's type."""
