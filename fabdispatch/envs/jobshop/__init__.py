"""The compiled job-shop engine and `JobShopDispatch-v0`."""
