"""Models: `CREATE MODEL`, saved parameters, and the SQL that applies them."""
