import click


@click.command()
def formats() -> None:
    """List the formats that --from and --to take.

    \b
    Example:
      evsr formats
    """
    from evsr.formats.table import FORMATS

    rows = [("NAME", "READ", "WRITE", "PIPE", "EXTENSIONS", "DESCRIPTION")]
    for row in FORMATS:
        writes, pipes = ("yes" if able else "no" for able in (row.writes, row.pipes))
        rows.append((row.name, "yes", writes, pipes, " ".join(row.extensions), row.description))
    for cells in rows:
        click.echo("{:9}{:6}{:7}{:6}{:17}{}".format(*cells))
    click.echo("\nAny format that can be piped may be in a .gz, .zst, .bz2, .xz or .zip file.")
