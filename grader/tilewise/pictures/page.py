"""The frame, style and small pieces that every picture and report shares."""

import re
from dataclasses import dataclass
from html import escape

# Text and lines take the page's colour and fills are translucent, so one style suits both themes.
# On a phone a wide drawing scrolls, since shrinking it would leave its labels too small to read.
_STYLE = """
.tw{font:13px/1.5 var(--jp-ui-font-family,system-ui,sans-serif);max-width:62em;overflow-x:auto}
.tw p{margin:.35em 0!important;padding:0}
.tw code,.tw pre,.tw svg text{font-family:var(--jp-code-font-family,ui-monospace,monospace)}
.tw code{background:#8882!important;color:inherit;padding:0 .25em;border-radius:3px;font-size:95%}
.tw pre{background:#8881!important;color:inherit;margin:.3em 0!important;
 padding:.3em .6em!important;overflow-x:auto;white-space:pre;font-size:12px;line-height:1.5}
.tw pre b{background:#e6a10040;display:inline-block;min-width:100%}
.tw svg{max-width:100%;height:auto;display:block}
@media(max-width:600px){.tw svg{max-width:none}}
.tw svg text{fill:currentColor;font-size:10px;text-anchor:middle;dominant-baseline:central}
.tw svg .axis{opacity:.7;font-size:9px}
.tw svg .left{text-anchor:start}.tw svg .right{text-anchor:end}
.tw svg rect{stroke:currentColor;stroke-opacity:.25}
.tw svg rect.read{stroke-opacity:1;stroke-width:1.5;stroke-dasharray:3 2}
.tw svg rect.write{stroke-opacity:1;stroke-width:2}
.tw .beside{display:flex;flex-wrap:wrap;gap:.4em 1.6em;align-items:flex-start}
.tw figure{margin:.3em 0!important;display:block;max-width:100%;overflow-x:auto}
.tw .quiet{opacity:.75}
.tw .box{border-left:4px solid #8888;padding:.2em .8em;margin:.5em 0}
.tw .good{border-color:#1a9e5c}.tw .bad{border-color:#e0523e}.tw .doubt{border-color:#e6a100}
.tw .head{font-size:14px;font-weight:600}
.tw .level{border:1px solid #8886;border-radius:6px;padding:.2em .8em .4em;margin:.35em 0}
.tw table{border-collapse:collapse;margin:.4em 0!important;
 table-layout:auto!important;font-size:12px}
.tw td,.tw th{padding:.15em .7em!important;text-align:right;white-space:nowrap;max-width:none}
.tw .text{text-align:left!important}
.tw button{color:inherit;background:#8882;border:1px solid #8888;border-radius:4px;
 padding:.1em .7em;cursor:pointer}
.tw input{vertical-align:middle}
""".replace("\n", "")


@dataclass(frozen=True)
class Picture:
    body: str
    text: str  # what is shown where HTML is not

    @property
    def html(self) -> str:
        # The last two classes keep MathJax from reading dollar signs in a learner's code.
        classes = "tw tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}"><style>{_STYLE}</style>{self.body}</div>'

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text


def prose(text: str) -> str:
    """Plain text as HTML, with `backticks` as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{prose(text)}</p>'


def figure(caption: str, drawing: str) -> str:
    return f"<figure>{paragraph(caption)}{drawing}</figure>"


def row(*parts: str) -> str:
    return f'<div class="beside">{"".join(parts)}</div>'


def table_row(cells: list[str], text_columns: int, tag: str = "td") -> str:
    """Cells are HTML. The first `text_columns` are aligned left."""
    inner = (
        f'<{tag} class="{"text" * (n < text_columns)}">{c}</{tag}>' for n, c in enumerate(cells)
    )
    return f"<tr>{''.join(inner)}</tr>"


def table(header: list[str], rows: list[list[str]], text_columns: int) -> str:
    head = table_row(header, text_columns, "th")
    body = "".join(table_row(cells, text_columns) for cells in rows)
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
