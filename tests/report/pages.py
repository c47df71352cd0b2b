"""Reading a report as a browser does."""

import base64
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from edgeasc.evaluation.report.page import write_report
from edgeasc.run import open_run

VOID = {"meta", "img", "br"}


class Page(HTMLParser):
    """A page as a tree. An element that is closed out of turn is an error."""

    def __init__(self, html):
        super().__init__()
        self.html, self._builder, self._open = html, TreeBuilder(), []
        self.feed(html)
        assert not self._open
        self.root = self._builder.close()

    def handle_starttag(self, tag, attributes):
        self._builder.start(tag, {name: value or "" for name, value in attributes})
        self._open.append(tag)
        if tag in VOID:
            self.handle_endtag(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag
        self._builder.end(tag)

    def handle_data(self, data):
        self._builder.data(data)

    def find(self, name):
        return self.root.find(f".//*[@id='{name}']")

    def text(self, name=None):
        return words(self.find(name) if name else self.root.find("body"))

    def rows(self, name):
        """Return the text of a table's cells, by the row's own heading."""
        rows = self.find(name).findall("tbody/tr") + self.find(name).findall("tfoot/tr")
        return {words(row[0]): [words(cell) for cell in row[1:]] for row in rows}


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def content(element):
    return base64.b64decode(element.get("src").partition(";base64,")[2])


def report(path, **options):
    with open_run(path) as run:
        write_report(run, path / "report.html", **options)
    return Page((path / "report.html").read_text(encoding="utf-8"))
