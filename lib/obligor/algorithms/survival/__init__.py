"""Times to an event, with late entry, censoring and one competing event."""
