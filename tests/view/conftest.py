from contextlib import closing

import pytest
from view_support import ScriptedNode

from jigsaw_node.view import server


@pytest.fixture
def node(endpoint):
    node = ScriptedNode(endpoint)
    yield node
    node.stop()


@pytest.fixture
def page(node):
    with closing(server.start(node.endpoint, port=0)) as page:
        yield page
