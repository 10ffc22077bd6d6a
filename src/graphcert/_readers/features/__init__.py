r"""`features=`: node features from columns, from lists in cells, or from a file of their own.

`graph.node_features` is the `x` of a GNN. The other columns of a node table stay attributes.

```python
from pathlib import Path
from graphcert import load

Path("ties.csv").write_text("source,target\nAnn,Bob\nBob,Cy\n")
Path("accounts.csv").write_text("id,f1,f2,team\nAnn,31,0.5,red\nBob,,1.5,\nCy,28,2,blue\n")
graph = load("ties.csv", nodes="accounts.csv", features="f*", node_y="team")[0]

assert graph.node_features.shape == (3, 2)
assert graph.node_y.tolist() == ["red", None, "blue"]
```

`features=` takes any of these:

- **Names, or a pattern** such as `"f*"`, of columns of the node table or of attributes in the
  graph's file. Names go in the order given, and a pattern in the table's order. A pattern leaves
  out text, ids, classes, splits and `label`.
- **A column with a list in each cell**, such as `0,1,0` or `[3, 17]`. If it is the only such
  column, and has a name like `features`, `x` or `embedding`, it needs no option. `features=[]`
  keeps it as text.
- **A table**, with or without a header, also as `.xlsx` or Parquet.
- **A `.json` file** with a list for each id, as in `{"7": [0, 3], "8": [2]}`.
- **A `.npy`, `.npz`, `.mat` or `.mtx` file** with one matrix, which has a row for each node. Sparse
  matrices stay sparse.
- **In Python**, an array, a sparse matrix, a data frame, or a dict by id.

A classifier keeps the headings of its features. It puts a later file's columns in that order, and
refuses other headings. Later lists of indices may lack the last columns. For a model of your own
the classifier learns the headings at its first `certify`, so the command `predict` does not know
them unless it is given a saved classifier.
"""
