"""The tags of model files that we leave unread because they cannot change a table's columns or inputs."""

import re

_LAYOUT_AND_PROSE = """
    xloc yloc virtualPath hidden notes coaching description documentation column_notes grain business_process
    originDbtPath tags owner
"""
_TYPES_AND_FORMATS = """
    dataType sourceDataType hopType hopTypeName length precision primaryKeyPosition format formatMask locale
    trimType dataTypeMappingNames fieldTypeMappings
"""
_VAULT = """
    activeStatusValue deletedStatusValue allowInferredInsert orphanPolicy hasDescriptiveAttributes loadMode
    includeInChangeDataCapture linkSatelliteNames hubSourceKeyFields drivingKeySources
"""
_BUSINESS_VAULT = """
    buildMode hashKeyPartitionCount referenceStyle sql_refs calculation_tests collapse_tests parentHubName
    nullPolicy nullPolicyDefault op priority mode effectiveFrom effectiveTo
"""
_DIMENSIONAL = """
    additive bands fallBackLabel baseFactTableName preloadLookupCache lookupCopies type1UpdateMode
    maskingPatternName sourcePipelineTransform sourcePipelineRunConfiguration strategy baseline_column
    value_binding startDate endDate referenceDate dayOffset weekOffset monthOffset
"""
_SOURCE_MODEL = """
    joinType left_tables repeated defaultPathLeafToNull ignoreMissingPath sampleRowLimit outputTransformName
    pipelineRunConfiguration catalog-sources
"""
_TAGS = frozenset(
    " ".join((_LAYOUT_AND_PROSE, _TYPES_AND_FORMATS, _VAULT, _BUSINESS_VAULT, _DIMENSIONAL, _SOURCE_MODEL))
    .lower()
    .split()
)
#: Whole families: the canvas, and a PIT table's schedule, which only decides its snapshot dates.
_FAMILIES = re.compile(
    r"(colou?r|font|width|height|icon|collapsed)$"
    r"|^(snapshot_?)?(schedule|cadence|horizon|anchor|range_?(start|end))(?!.*field$)"
)


def is_harmless(tag: str) -> bool:
    """:param tag: In lower case."""
    return tag in _TAGS or _FAMILIES.search(tag) is not None
