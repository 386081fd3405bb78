"""Walks one pipeline by itself, with no models and no other pipelines to consult."""

from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.hop.pipelines.files import read_pipeline
from hop_lineage_provider.hop.project import Project
from hop_lineage_provider.hop.variables import Variables
from hop_lineage_provider.lineage.pipelines.context import Effects
from hop_lineage_provider.lineage.pipelines.datasets import PlainDatasets
from hop_lineage_provider.lineage.pipelines.rules import RULES
from hop_lineage_provider.lineage.pipelines.walk import PipelineWalk


def walk_file(project: Project, path: AnyPath) -> PipelineWalk:
    pipeline = read_pipeline(path)
    own = Variables({name: value for name, value in pipeline.parameters.items() if value})

    def expand(text: str) -> str:
        return project.public_variables.expand(own.expand(text))

    walk = PipelineWalk(pipeline, project.relative(path), expand, RULES, PlainDatasets(project), Effects())
    walk.run()
    return walk
