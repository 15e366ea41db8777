"""The native tasks, each with its scripted teams."""
