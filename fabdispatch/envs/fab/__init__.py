"""The SimPy fab and `FabDispatch-v0`."""
