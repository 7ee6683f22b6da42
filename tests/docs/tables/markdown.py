def table(titles, rows):
    def line(cells):
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return "".join([line(titles), "|" + "---|" * len(titles) + "\n", *map(line, rows)])


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def sentences(*parts):
    return " ".join(filter(None, parts))
