import pytest
import typer
from typer.testing import CliRunner

from nerode.cli.options import with_settings
from nerode.dynamics.settings import DynamicsSettings


@pytest.mark.parametrize(("flags", "expected"), [([], set()), (["--examples=2000"], {"examples"})])
def test_a_flag_that_is_given_its_default_value_counts_as_set(flags, expected):
    app, seen = typer.Typer(), []

    @app.command()
    @with_settings
    def command(settings: DynamicsSettings) -> None:
        seen.append(settings.model_fields_set)

    CliRunner().invoke(app, flags, catch_exceptions=False)

    assert seen == [expected]
