"""`gc`: reclaim what is finished or expired, with a reason for each decision."""
