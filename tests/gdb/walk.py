# Run by GDB, with `commands` and `record` set. It walks through `work` as walk.lua does, and writes the same record.
import itertools

import gdb

SCALARS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_PTR)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)


def scalars(name, value, is_member=False):
    kind = value.type.strip_typedefs()
    try:
        if kind.code in REFERENCES:
            if not is_member:
                yield from scalars(name, value.referenced_value())
        elif kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            for field in kind.fields():
                if field.is_base_class:
                    yield from scalars(name, value[field], True)
                elif field.name and hasattr(field, "bitpos") and not field.name.startswith("_vptr"):
                    yield from scalars(f"{name}.{field.name}", value[field], True)
        elif kind.code == gdb.TYPE_CODE_ARRAY:
            for index in range(kind.range()[1] + 1):
                yield from scalars(f"{name}[{index}]", value[index], True)
        elif value.is_optimized_out or str(value) == "<synthetic pointer>":
            return
        elif kind.code == gdb.TYPE_CODE_FLT:
            yield name, ("%.17g" % float(value)).replace("-nan", "nan")
        elif kind.code in SCALARS:
            yield name, (int(value) + 2**63) % 2**64 - 2**63
    except gdb.error:
        return


def variables(frame):
    found, block = {}, frame.block()
    while True:
        for symbol in block:
            if (symbol.is_variable or symbol.is_argument or symbol.is_constant) and symbol.name not in (*found, "__closure"):
                try:
                    found[symbol.name] = list(scalars(symbol.name, symbol.value(frame)))
                except gdb.error:
                    found[symbol.name] = []
        if block.function:
            return itertools.chain(*found.values())
        block = block.superblock


def walk(out):
    gdb.execute("tbreak *work\ncontinue", to_string=True)
    for command in itertools.cycle(commands):
        if not gdb.selected_thread():
            return
        frame = gdb.newest_frame()
        if frame.name() == "_start":
            return
        print("stop", frame.pc(), "body", sep="\t", file=out)
        while frame and frame.function():
            frame.select()
            kind = {gdb.INLINE_FRAME: "inlined", gdb.TAILCALL_FRAME: "tail"}.get(frame.type(), "real")
            print("frame", frame.name(), frame.find_sal().line, kind, sep="\t", file=out)
            for name, value in variables(frame):
                print("value", name, value, sep="\t", file=out)
            frame = frame.older()
        gdb.newest_frame().select()
        gdb.execute(command, to_string=True)


with open(record, "w") as file:
    walk(file)
