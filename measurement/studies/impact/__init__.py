"""What an intervention did to a time series, against the series that it would have been."""
