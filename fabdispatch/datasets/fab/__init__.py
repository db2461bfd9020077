"""Fab models: the type, its checks, the built-in fabs and the SMT2020 reader."""
