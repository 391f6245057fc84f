"""YAML whose scalars keep their spelling, so that `4:00` and `no` mean what the schema says."""

import re
from typing import Any

import yaml

_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f"line {line}: {key.value!r} is given twice")
                seen.add(key.value)
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Merges of merges would otherwise double the entries at every level.
        super().flatten_mapping(node)
        node.value = list(dict(node.value).items())


def parse_yaml(text: str) -> Any:
    """Raises ValueError, which does not quote the text: that may hold a password."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r" (['\"])(?!<).{3,}\1", "", str(error.problem))
        if "'\\t'" in problem:
            problem = "YAML takes spaces here, not a tab"
        raise ValueError(f"line {line}: {problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None
