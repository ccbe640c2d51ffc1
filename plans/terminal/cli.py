import typer

app = typer.Typer(help="Analyse, slice and run a plan.", no_args_is_help=True)
