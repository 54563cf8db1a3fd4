"""The Typer application, which collects the commands of the other modules here."""

from collections import Counter
from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperOption

from rarescene.cli import areas, commands, downloading, explaining, labelling, predicting
from rarescene.cli.help import usage_pieces, write_help


class _Command(TyperCommand):
    """Refuses a repeated option that holds one value. Typer would keep the last, in silence."""

    def __init__(self, **settings: Any) -> None:
        """The list of commands gives each summary in full, where Typer would cut it to one line."""
        summary = settings["help"].partition("\n\n")[0]
        super().__init__(**settings | {"short_help": summary})

    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(self, ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return usage_pieces(self)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not option.multiple:
                names = " / ".join([*option.opts, *option.secondary_opts])
                if not option.is_flag or option.secondary_opts:
                    ctx.fail(f"{names} is given {times} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)


app = Typer(
    help="Classification of overhead imagery, with few labels and rare classes. "
    "Start with: rarescene demo",
    no_args_is_help=True,
    add_completion=False,
    # Importing Rich takes as long as all the rest of `rarescene --help`, so help is plain.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (commands, predicting, labelling, areas, explaining, downloading):
    app.registered_commands += module.app.registered_commands
for command in app.registered_commands:
    command.cls = _Command
