"""The commands and their options, as `--help` has them."""

import re
from collections import defaultdict

import typer

from tests.docs.tables.markdown import listed, sentences, table
from tidegate.cli.commands import app


def _commands():
    return typer.main.get_command(app).commands


def _usage(command):
    words = " ".join(command.collect_usage_pieces(typer.Context(command))[1:])
    return sentences("tidegate", command.name, re.sub("[{}]", "", words).upper())


def commands():
    rows = ([f"`{_usage(each)}`", each.help] for each in _commands().values())
    return table(["command", "what it does"], rows)


def options():
    users = defaultdict(list)
    for name, command in _commands().items():
        for option in command.params:
            if option.opts[0].startswith("-"):
                written, meaning = option.get_help_record(typer.Context(command))
                written = re.sub("<int.*>", "N", written).replace("<", "").replace(">", "")
                default = re.search(r"\[default: ([^];]+)", meaning)
                meaning = sentences(option.help, default and f"The default is `{default[1]}`.")
                users[written, meaning].append(name)
    ordered = sorted(users, key=lambda option: re.search(r"--\S+", option[0])[0])
    rows = ([f"`{option[0]}`", option[1], listed(users[option])] for option in ordered)
    return table(["option", "meaning", "commands"], rows)
