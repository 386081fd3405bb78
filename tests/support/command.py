"""Runs `hop-lineage` in this process."""

import json

from click.testing import CliRunner

from hop_lineage_provider.cli.main import cli


def hop_lineage(*arguments, status=0):
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def hop_lineage_json(*arguments, status=0):
    return json.loads(hop_lineage(*arguments, "--format", "json", status=status).stdout)
