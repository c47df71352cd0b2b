"""One module per family of TFLite operators: each checks an operator and lowers it to the graph."""
