"""A command's help page. Typer's own shows Python's types and defaults, differently by version."""

from collections import defaultdict
from typing import Any

from typer.core import TyperOption


def write_help(command: Any, context: Any, formatter: Any) -> None:
    """Write the usage, the description, a list of parameters for each panel, and the example."""
    panels = defaultdict(list)
    for parameter in command.get_params(context):
        is_option = parameter.param_type_name == "option"
        title = getattr(parameter, "rich_help_panel", None)
        row = _option_row(parameter) if is_option else (_argument(parameter), parameter.help or "")
        panels[title or ("Options" if is_option else "Arguments")].append(row)
    command.format_usage(context, formatter)
    command.format_help_text(context, formatter)
    for title in sorted(panels, key=lambda title: (title != "Arguments", title != "Options")):
        with formatter.section(title):
            formatter.write_dl(panels[title])
    if command.epilog:
        formatter.write(f"\n{command.epilog}\n")  # on one line, to be copied


def usage_pieces(command: Any) -> list[str]:
    """What follows a command's name in its line of usage."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    named = [_argument(each) if each.required else f"[{_argument(each)}]" for each in arguments]
    return ["[OPTIONS]", *named]


def _argument(argument: Any) -> str:
    return (argument.metavar or argument.name.upper()) + ("" if argument.nargs == 1 else "...")


def _option_row(option: TyperOption) -> tuple[str, str]:
    names, text = ", ".join(sorted(option.opts, key=len)), option.help or ""
    if option.secondary_opts:
        names += f" / {', '.join(option.secondary_opts)}"
    if option.is_flag:
        return names, text
    if option.required:
        text += " Required."
    elif isinstance(option.default, str | int | float):
        text += f" Default: {option.default}."
    return f"{names} {option.metavar or 'VALUE'}", text
