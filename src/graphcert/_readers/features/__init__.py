"""`features=`: node features from columns, from lists in cells, or from a file of their own."""
