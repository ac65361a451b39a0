"""toml_compare.py TOML_DUMP [COUNT]: whatever tomllib reads, we must read, and alike."""

import json
import random
import subprocess
import sys
import tomllib

WRITTEN = [
    '',
    '# only a comment',
    '[[seen]]\n[seen.at]\nday = "a"\n[[seen]]\n[seen.at]\nday = "b"',
    '[[a]]\n[[a.b]]\nx = "1"\n[[a.b]]\nx = "2"\n[a.b.c]\n[[a]]\n[[a.b]]\nx = "3"',
    '[a.b.c]\nx = "1"\n[a]\ny = "2"',
    '[a]\nb.c = "1"\n[a.b.d]\ne = "2"',
    '3.14 = "pi"\n"" = "empty"\ntrue = "t"\n- = "dash"\n\'a.b\' . "c d" = "quoted"',
    '"a\\u0000b" = "x\\u0000y"\n"a\\u0000c" = "z"\na = "w"',
    'a = "tab\there \\U0001F600 \\U00000022 \\u00e9 \\uFFFF \\U0010FFFF"',
    'a = """\nfirst\n  second"""\nb = """one \\  \n\n   two\\\n"""',
    'a = """"quoted"""" \nb = """""two"""""\nc = """"""\nd = """\\""""',
    "a = ''''quoted''''\nb = '''\n\n\\n'''\nc = ''''''\nd = ''\ne = 'C:\\'",
    'a = [ # c\n  "x", # ]\n  [ ], { b = "y" },\n]\nc = {}\nd = { e.f = "1", e.g = [ {} ] }',
    'a = ' + '[' * 100 + ']' * 100,
    '.'.join('a' * 100) + ' = "deep"',
]
SCALARS = '''true false 0 +99 -17 1_000 0xDEAD_beef 0o755 0b1101 3.14 -0.0 5e+22 6.6E-3_4 inf +inf
    -inf nan -nan 1979-05-27 07:32:00.999 1979-05-27T07:32:00Z 1979-05-27t00:32:00.5-07:00
    1979-05-27T07:32:00z'''.split() + ['1979-05-27 07:32:00']
TEXT = ['a', ' ', '\t', '#', '=', '[', ']', '{', '}', ',', '.', 'é', '🙂', '\u00a0', '\u2028']
ESCAPES = r'\b \t \n \f \r \" \\ \u0000 \u00E9 \U0001f642 \U0000005C'.split()
INSIDE = {
    '"': TEXT + ESCAPES + ["'"],
    "'": TEXT + ['\\', '"', '\\n'],
    '"""': TEXT + ESCAPES + ["'''", '"', '""', '\n', '\n', '\\\n', '\\ \t\n \n'],
    "'''": TEXT + ['\\', '"""', "'", "''", '\n', '\n', '\\\n'],
}


class Writer:
    """Writes documents of which most are valid. Names are few, so that tables meet again."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def some(self, write, most, least=0):
        return [write() for _ in range(self.random.randint(least, most))]

    def blank(self):
        return self.pick(['', '', ' ', '\t ', ' '])

    def line_end(self):
        return self.blank() + self.pick(['\n', '\n', '\n\n', '# "it\'s" [é] \\\n'])

    def gap(self):
        return self.pick([self.blank, self.blank, self.line_end])()

    def string(self, quotes=tuple(INSIDE)):
        quote = self.pick(quotes)
        return quote + ''.join(self.some(lambda: self.pick(INSIDE[quote]), 6)) + quote

    def name(self):
        name = self.pick([self.string('"\''), str(self.random.randrange(99)), 'a', 'B_-'])
        return self.blank() + name + self.blank()

    def value(self, depth):
        kind = self.random.randrange(6 if depth < 3 else 4)
        if kind == 4:
            items = self.some(lambda: self.gap() + self.value(depth + 1) + self.gap(), 3)
            return '[' + ','.join(items) + self.pick(['', ',' if items else '']) + self.gap() + ']'
        if kind == 5:
            return '{' + ','.join(self.some(lambda: self.assignment(depth + 1), 3)) + '}'
        return self.string() if kind else self.pick(SCALARS)

    def assignment(self, depth=0):
        name = '.'.join(self.some(self.name, 3, 1))
        return f'{name}={self.blank()}{self.value(depth)}{self.blank()}'

    def assignments(self):
        return ''.join(self.some(lambda: self.assignment() + self.line_end(), 2))

    def table(self):
        name = '.'.join(self.some(lambda: self.pick(['t', ' "t" ', 'u']), 3, 1))
        header = self.pick(['[%s]', '[[%s]]', '[[%s]]']) % name
        return self.blank() + header + self.line_end() + self.assignments()

    def document(self):
        text = self.assignments() + ''.join(self.some(self.table, 5))
        if self.random.randrange(4) == 0:
            at = self.random.randint(0, len(text))
            text = text[:at] + self.pick(['', *'"\'\\\n#[].,']) + text[at + 1:]
        return text


def as_we_keep(value):
    if isinstance(value, dict):
        return {name: as_we_keep(item) for name, item in value.items()}
    if isinstance(value, list):
        return [as_we_keep(item) for item in value]
    return value if isinstance(value, str) else False


def is_valid(text):
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def main(dump, count='4000'):
    generated = [Writer(seed).document() for seed in range(int(count))]
    valid = list(filter(is_valid, generated))
    assert len(valid) > len(generated) / 3, 'too few of the generated documents are valid'
    texts = WRITTEN + valid
    texts += [text.replace('\n', '\r\n') for text in texts]
    lines = subprocess.run([dump], input=''.join(text + '\0' for text in texts).encode(),
                           stdout=subprocess.PIPE, check=True).stdout.splitlines()
    wrong = [(text, ours) for text, ours in zip(texts, map(json.loads, lines), strict=True)
             if ours != as_we_keep(tomllib.loads(text))]
    for text, ours in wrong[:5]:
        print(f'{text!r}\n  ours:    {ours!r}\n  tomllib: {as_we_keep(tomllib.loads(text))!r}')
    print(f'{len(wrong)} of {len(texts)} valid documents are read otherwise than by tomllib')
    return bool(wrong)


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:]))
