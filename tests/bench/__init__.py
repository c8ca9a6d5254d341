"""fleetgate and its peers, side by side on lab hosts. See README.md."""
