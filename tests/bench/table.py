"""The results, as rows of a Markdown table."""
import statistics


def p50(samples):
    return {name: statistics.median(values) for name, values in samples.items()}


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds):
    if seconds >= 1:
        return f"{number(seconds)} s"
    return f"{number(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{number(seconds * 1e6)} µs"


def traffic(size):
    return f"{number(size / 1e6)} MB" if size >= 1e6 else f"{number(size / 1e3)} KB"


def memory(size):
    return f"{number(size / 2**20)} MiB" if size >= 2**20 else f"{number(size / 2**10)} KiB"


def listed(figures, form=duration):
    return ", ".join(f"{name} {form(value)}" for name, value in figures.items())


def at_most(value, limit, unit=""):
    unit = unit.replace("trips", "trip") if value == 1 else unit
    return f"{number(value)}{unit} (≤ {limit:,g}){'' if value <= limit else ' **missed**'}"


def heading(title):
    print(f"\n## {title}\n\n| Work | miosafs | Peers, best first | Result (target) |\n"
          "|---|---|---|---|", flush=True)


def row(work, own, *results, peers=""):
    print(f"| {work} | {own} | {peers} | {'; '.join(filter(None, results))} |", flush=True)
