"""From result tables to charts and one offline HTML page."""
