"""Exact answers and error measures. Nothing here touches a device."""
