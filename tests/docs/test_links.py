import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT

ANCHORS = {page.path.resolve(): page.anchors for page in PAGES}


def leads_somewhere(page, link):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = (page.path.parent / unquote(address.path) if address.path else page.path).resolve()
    return target.exists() and (not address.fragment or unquote(address.fragment) in ANCHORS.get(target, ()))


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in page.links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_source_file_that_a_page_names_exists(page):
    named = (span.text for span in page.spans if re.fullmatch(r"(capsim|tests)/[\w/-]+(/|\.\w+)", span.text))
    assert [path for path in named if not (ROOT / path).exists()] == []
