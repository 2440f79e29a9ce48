"""The figures as Markdown tables and as a chart."""

import statistics
from pathlib import Path
from typing import Any

Report = dict[str, Any]
PASSES = ("forward", "backward")
COLUMNS = "case,µs,spread,GPU µs,GB/s,of copy,eager µs,compiled µs,speed-up,first ms,NumPy ms"
COLUMNS += ",checked"


def _rows(report: Report, direction: str) -> list[dict[str, Any]]:
    return [row for row in report["rows"] if row["pass"] == direction]


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cells(row: dict[str, Any], ceiling: float) -> list[str]:
    def shown(value: float | None, spec: str = ".0f", unit: str = "") -> str:
        return "" if value is None else format(value, spec) + unit

    rate = row["bytes"] / row["pywgsl"] / 1e3
    return [
        row["name"],
        shown(row["pywgsl"]),
        shown(row["spread"]["pywgsl"], ".0%"),
        shown(row["gpu"]),
        shown(rate, ".0f" if rate > 10 else ".2f"),
        shown(rate / ceiling, ".0%"),
        shown(row.get("eager")),
        shown(row.get("compiled")),
        shown(row["eager"] / row["pywgsl"] if "eager" in row else None, ".2f", "×"),
        shown(row["first_call"] / 1e3),
        shown(row["numpy"] / 1e3),
        shown(row["checked"] / row["pywgsl"], ".1f", "×"),
    ]


def _summary(rows: list[dict[str, Any]]) -> str:
    rivalled = [row for row in rows if "eager" in row]
    if not rivalled:
        return ""
    eager = [row["eager"] / row["pywgsl"] for row in rivalled]
    text = f"Geometric mean {statistics.geometric_mean(eager):.2f}× eager, "
    text += f"from {min(eager):.2f}× to {max(eager):.2f}×"
    if all("compiled" in row for row in rivalled):
        best = [min(row["eager"], row["compiled"]) / row["pywgsl"] for row in rivalled]
        text += f"; {statistics.geometric_mean(best):.2f}× the better of eager and compiled"
    return text + "."


def tables(report: Report) -> str:
    ceiling, columns = report["copy_gb_per_second"], COLUMNS.split(",")
    lines = [f"{report['device']}, beside {report['peer']}. A copy moves {ceiling:.0f} GB/s."]
    for key, title, untuned in (("plain", "plain kernel", 1), ("arrays", "array function", 0)):
        if rows := report.get(key, []):
            head = [title, "size", *["untuned µs"] * untuned, "µs", "eager µs", "speed-up"]
            lines += "", _line(head), "|---" + "|--:" * len(head[1:]) + "|"
        for row in rows:
            times = (f"{row[x]:,.0f}" for x in (*["untuned"] * untuned, "pywgsl", "eager"))
            speed = f"{row['eager'] / row['pywgsl']:.2f}×"
            lines.append(_line([row["name"], row["size"], *times, speed]))
    if rows := report.get("models", []):
        head = ["model", "batch", "ms", "eager ms", "speed-up", "first s"]
        lines += "", _line(head), "|---" + "|--:" * len(head[1:]) + "|"
        speeds = [row["eager"] / row["pywgsl"] for row in rows]
        for row, ratio in zip(rows, speeds, strict=True):
            times = (f"{row[x] / 1000:.2f}" for x in ("pywgsl", "eager"))
            lines.append(
                _line([row["name"], row["size"], *times, f"{ratio:.2f}×", f"{row['first']:.0f}"])
            )
        lines += "", f"Geometric mean {statistics.geometric_mean(speeds):.2f}× eager."
    for direction in PASSES:
        if rows := _rows(report, direction):
            lines += [
                "",
                _line([direction, *columns[1:]]),
                "|---" + "|--:" * len(columns[1:]) + "|",
            ]
            lines += [*(_line(_cells(row, ceiling)) for row in rows), "", _summary(rows)]
    return "\n".join(lines)


def draw(report: Report, path: Path) -> None:
    """Bars from 1×: to the right where pywgsl is faster, and to the left where it is slower."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rivalled = [row for row in report["rows"] if "eager" in row]
    names = list(dict.fromkeys(row["name"] for row in rivalled))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure = Figure(figsize=(9, 1.3 + 0.27 * len(names)), layout="constrained")
        for axes, direction in zip(figure.subplots(1, 2, sharey=True), PASSES, strict=True):
            for row in (row for row in rivalled if row["pass"] == direction):
                place, ratio = names.index(row["name"]), row["eager"] / row["pywgsl"]
                axes.barh(place, ratio - 1, 0.7, 1, color="#2a78b5" if ratio >= 1 else "#d1495b")
                axes.text(
                    1.01, place, f"{ratio:.2f}×", va="center", transform=axes.get_yaxis_transform()
                )
                if "compiled" in row:
                    axes.plot(row["eager"] / row["compiled"], place, "D", color="#e8a317", ms=4)
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter("{x:g}×")
            axes.axvline(1, color="black", linewidth=0.8)
            axes.set(title=direction, ylim=(len(names) - 0.4, -0.6))
            axes.set_yticks(range(len(names)), names)
            axes.spines[["top", "right"]].set_visible(False)
        figure.suptitle(f"{report['device']}, beside {report['peer']}")
        figure.supxlabel("Speed over PyTorch eager. Bars: pywgsl. Diamonds: torch.compile.", size=9)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
