collect_ignore = ["given"]
