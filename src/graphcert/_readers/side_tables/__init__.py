"""Tables that add to the graphs of any format: `labels=` and `nodes=`."""
