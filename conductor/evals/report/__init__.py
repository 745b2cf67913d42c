"""What results add up to, for the terminal, a web page and a spreadsheet."""
