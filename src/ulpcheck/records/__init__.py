"""What is stored: results and suites, their verdicts and their schema."""
