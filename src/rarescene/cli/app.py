"""All commands. Each is a few lines over the public function of its name."""

from typer import Typer

from rarescene.cli import areas, commands, explaining, labelling, predicting

app = Typer(
    help="Scene classification for overhead imagery, with few labels and rare classes. "
    "Start with: rarescene demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (commands, predicting, labelling, areas, explaining):
    app.registered_commands += module.app.registered_commands
