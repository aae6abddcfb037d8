"""Money: cash flows, forecasts of a book, scenarios and offers. No Spark."""
