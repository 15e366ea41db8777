"""What users do with an archive: look up, select, compose, improve and replay its teams."""
