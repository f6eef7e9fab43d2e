"""Writes a random C# program from a seed. Usage: random_program.py SEED

The programs mix every numeric type with structs, arrays, references, calls, loops and handlers, and keep many values
alive at once, so that they lean on folding, slot promotion, check elimination and register allocation.
"""

import random
import sys

INTEGERS = ["sbyte", "byte", "short", "ushort", "int", "uint", "long", "ulong"]
FLOATS = ["float", "double"]
SCALARS = INTEGERS + FLOATS + ["int", "long"]
CONSTANTS = [0, 1, -1, 2, 3, 7, 8, 10, 31, 32, 63, 64, 127, 128, 255, 256, 1000, 32767, 65535, 2**31 - 1, -(2**31), 2**32 - 1, 2**32, 2**63 - 1, -(2**63)]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
STRUCT_COUNT = 5
METHOD_COUNT = 40

PRELUDE = """using System;
using System.Runtime.CompilerServices;
static partial class Program
{
    static ulong hash;
    static int fuel;
    static void Mix(long value) => hash = (hash ^ (ulong)value) * 1099511628211;
    static void Mix(ulong value) => Mix((long)value);
    static void Mix(int value) => Mix((long)value);
    static void Mix(uint value) => Mix((long)value);
    static void Mix(double value) => Mix(double.IsNaN(value) ? 1 : BitConverter.DoubleToInt64Bits(value));
    static T Same<T>(T value) => value;
}
"""


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.fields = {}  # of each struct
        self.methods = []
        self.scope = []  # (name, type)
        self.names = 0
        for index in range(STRUCT_COUNT):
            choices = SCALARS + list(self.fields)
            self.fields[f"S{index}"] = [self.random.choice(choices) for _ in range(self.random.choice([1, 2, 2, 3, 4, 6]))]
        self.statics = [(f"g{index}", kind) for index, kind in enumerate(SCALARS + list(self.fields))]

    def chance(self, probability):
        return self.random.random() < probability

    def fresh_name(self):
        self.names += 1
        return f"v{self.names}"

    def any_type(self):
        return self.random.choice(list(self.fields) if self.chance(0.25) else SCALARS)

    def parts(self, name, kind):
        yield name, kind
        for index, field in enumerate(self.fields.get(kind, [])):
            yield from self.parts(f"{name}.f{index}", field)

    def place(self, kind, depth=0):
        if depth > 0 and self.chance(0.15):
            index = self.expression("int", depth - 1)
            return f"a_{kind}[{index}{' & 7' if self.chance(0.95) else ' % 9'}]"
        if self.chance(0.1):
            return f"holder.h_{kind}"
        for variables in [self.scope, self.statics][self.chance(0.1) :]:
            found = [part for variable in variables for part, part_kind in self.parts(*variable) if part_kind == kind]
            if found:
                return self.random.choice(found)
        raise AssertionError(kind)

    def constant(self, kind):
        if kind in self.fields:
            return f"default({kind})"
        value = self.random.choice(CONSTANTS) if self.chance(0.8) else self.random.randrange(-(2**40), 2**40)
        # Same hides the constant from the C# compiler but not from the JIT.
        return f"Same(unchecked(({kind})({value}{'.5' if kind in FLOATS and self.chance(0.5) else 'L'})))"

    def condition(self, depth):
        if depth > 0 and self.chance(0.3):
            return f"({self.condition(depth - 1)} {self.random.choice(['&&', '||', '^'])} !{self.condition(depth - 1)})"
        kind = self.random.choice(SCALARS)
        return f"({self.expression(kind, depth)} {self.random.choice(COMPARISONS)} {self.expression(kind, depth - 1)})"

    def call(self, kind, depth):
        candidates = [method for method in self.methods if method[1] == kind]
        if not candidates:
            return self.place(kind)
        name, _, parameters = self.random.choice(candidates)
        arguments = (f"ref {self.place(kind)}" if by_ref else self.expression(kind, depth - 2) for kind, by_ref in parameters)
        return f"{name}({', '.join(arguments)})"

    def arithmetic(self, kind, depth):
        left, right = self.expression(kind, depth - 1), self.expression(kind, depth - 1)
        operator = self.random.choice("+-*/%" if kind in FLOATS else [*"++--**/%&|^", "<<", ">>", ">>>"])
        if operator in ("<<", ">>", ">>>"):
            right = self.expression("int", depth - 1)
        elif operator in "/%" and kind not in FLOATS and self.chance(0.9):
            right = f"({kind})({right} | 1)"
        context = "checked" if self.chance(0.02) else "unchecked"
        return f"{context}(({kind})({left} {operator} {right}))"

    def expression(self, kind, depth):
        roll = self.random.random()
        if depth <= 0 or roll < 0.2:
            return self.constant(kind) if self.chance(0.3) else self.place(kind, depth)
        if roll < 0.28:
            return f"({self.condition(depth - 1)} ? {self.expression(kind, depth - 1)} : {self.expression(kind, depth - 1)})"
        if roll < 0.36:
            return self.call(kind, depth)
        if roll < 0.40:
            return f"({self.place(kind, depth)} = {self.expression(kind, depth - 1)})"
        if roll < 0.42:
            return f"(({kind})Same<object>({self.expression(kind, depth - 1)}))"
        if kind in self.fields:
            return f"new {kind} {{ {', '.join(f'f{i} = {self.expression(field, depth - 2)}' for i, field in enumerate(self.fields[kind]))} }}"
        if roll < 0.58:
            return f"{'checked' if self.chance(0.02) else 'unchecked'}(({kind})({self.expression(self.random.choice(SCALARS), depth - 1)}))"
        if roll < 0.62:
            return f"Math.{self.random.choice(['Min', 'Max'])}({self.expression(kind, depth - 1)}, {self.expression(kind, depth - 1)})"
        return self.arithmetic(kind, depth)

    def mix(self, name, kind):
        return " ".join(f"Mix({part});" for part, part_kind in self.parts(name, kind) if part_kind not in self.fields)

    def block(self, depth, exits):
        outer = len(self.scope)
        body = [self.statement(depth, exits) for _ in range(self.random.randrange(1, 5))]
        body += [self.mix(*variable) for variable in self.scope[outer:] if self.chance(0.7)]
        del self.scope[outer:]
        return "{\n" + "\n".join(body) + "\n}"

    def loop(self, depth, exits):
        counter, kind = self.fresh_name(), self.random.choice(SCALARS)
        limit = self.random.choice([f"a_{kind}.Length", "3", "9"])
        first = f"Mix(a_{kind}[{counter}]);" if self.chance(0.5) else ""
        return f"for (int {counter} = 0; {counter} < {limit} && fuel-- > 0; {counter}++) {{ {first} {self.block(depth - 1, exits + ['break;', 'continue;'])} }}"

    def array_loop(self):
        """One with no calls, whose indexes may stray."""
        i, to, source = self.fresh_name(), *(self.random.choice(INTEGERS) for _ in range(2))
        def index(): return self.random.choice([i, i, f"{i} + 1", f"{i} - (holder.h_int & 1)", f"7 - {i}", "holder.h_int & 7"])
        def step(): return self.random.choice([f"a_{to}[{index()}] += ({to})a_{source}[{index()}];", f"holder.h_{to} ^= ({to})a_{source}[{index()}];",
                                               f"if (a_{source}[{index()}] > 9) {self.random.choice(['break;', 'continue;', f'a_{to}[{index()}]++;'])}"])
        if self.random.random() < 0.4:
            start, end = self.random.choice([f"a_{to}.Length - 1", "6", "holder.h_int & 15"]), self.random.choice([">= 0", "> 0", ">= holder.h_int % 3"])
            return f"for (int {i} = {start}; {i} {end}; {i} -= {self.random.choice([1, 1, 2])}) {{ {step()} {step()} }}"
        bound = self.random.choice([f"< a_{to}.Length", "<= 6", "< (holder.h_int & 15)"])
        return f"for (int {i} = {self.random.choice(['0', '1', 'holder.h_int % 3'])}; {i} {bound}; {i} += {self.random.choice(['1', '1', '2', '(fuel & 3) + 1'])}) {{ {step()} {step()} }}"

    def protected(self, depth, exits):
        text = f"try {self.block(depth - 1, exits)}"
        has_catch = self.chance(0.8)
        if has_catch:
            guard = f" when {self.condition(1)}" if self.chance(0.3) else ""
            text += f" catch ({self.random.choice(['Exception', 'ArithmeticException'])}){guard} {self.block(depth - 1, exits)}"
        return text + (f" finally {self.block(depth - 1, [])}" if not has_catch or self.chance(0.3) else "")

    def statement(self, depth, exits):
        roll, kind = self.random.random(), self.any_type()
        if roll < 0.25:
            name, by_ref = self.fresh_name(), self.chance(0.15)
            text = f"ref {kind} {name} = ref {self.place(kind, 1)};" if by_ref else f"{kind} {name} = {self.expression(kind, 3)};"
            self.scope.append((name, kind))
            return text
        if depth <= 0 or roll < 0.6:
            return f"{self.place(kind, 2)} = {self.expression(kind, 3)};"
        if roll < 0.72:
            return f"if {self.condition(2)} {self.block(depth - 1, exits)} else {self.block(depth - 1, exits)}"
        if roll < 0.80:
            return self.loop(depth, exits) if self.chance(0.6) else self.array_loop()
        if roll < 0.88:
            return self.protected(depth, exits)
        if roll < 0.93:
            cases = " ".join(f"case {value}: {self.block(depth - 1, exits)} break;" for value in range(3))
            return f"switch ({self.expression('int', 1)} & 3) {{ {cases} }}"
        return f"if {self.condition(1)} {self.random.choice(exits + ['throw new ArithmeticException();'])}"

    def method(self, index):
        is_small = self.chance(0.5)
        parameters = [(self.any_type(), self.chance(0.15)) for _ in range(self.random.choice([0, 1, 2, 3, 5, 10]))]
        self.scope = [(f"p{position}", kind) for position, (kind, _) in enumerate(parameters)]
        result = self.any_type()
        body = "" if is_small else f"if (fuel-- < 0) return default; {self.block(3, [f'return {self.expression(result, 1)};'])}"
        declared = ", ".join(f"{'ref ' * by_ref}{kind} p{position}" for position, (kind, by_ref) in enumerate(parameters))
        option = self.random.choice(["AggressiveInlining", "AggressiveInlining", "NoInlining"])
        text = f"[MethodImpl(MethodImplOptions.{option})] static {result} M{index}({declared}) {{ {body} return {self.expression(result, 2)}; }}"
        self.methods.append((f"M{index}", result, parameters))
        return text

    def main(self):
        self.scope = []
        tests = []
        for name, result, parameters in self.methods:
            arguments = ", ".join(f"ref {self.place(kind)}" if by_ref else self.expression(kind, 0) for kind, by_ref in parameters)
            tests.append(f'Run("{name}", () => {{ var result = {name}({arguments}); {self.mix("result", result)} }});')
        state = " ".join(self.mix(*variable) for variable in self.statics)
        return f"""static void Run(string name, Action test)
        {{
            fuel = 200;
            try {{ test(); }} catch (Exception e) {{ Console.Write(e.GetType().Name); }}
            {state}
            Console.WriteLine($" {{name}} {{hash}}");
        }}
        static void Main() {{ for (int round = 0; round < 3; round++) {{ {chr(10).join(tests)} }} }}"""

    def program(self):
        kinds = INTEGERS + FLOATS + list(self.fields)
        lines = [PRELUDE]
        lines += [f"struct {name} {{ {' '.join(f'public {kind} f{i};' for i, kind in enumerate(fields))} }}" for name, fields in self.fields.items()]
        lines += [f"class Holder {{ {' '.join(f'public {kind} h_{kind};' for kind in kinds)} }}", "static partial class Program {", "static Holder holder = new();"]
        lines += [f"static {kind} {name} = {self.constant(kind)};" for name, kind in self.statics]
        lines += [f"static {kind}[] a_{kind} = [{', '.join(self.constant(kind) for _ in range(8))}];" for kind in kinds]
        lines += [self.method(index) for index in range(METHOD_COUNT)]
        return "\n".join([*lines, self.main(), "}", ""])


if __name__ == "__main__":
    print(Generator(int(sys.argv[1])).program())
