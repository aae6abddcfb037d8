from obligor.cli import app

app(prog_name="obligor")
