import pytest

from minigrad.compiler import jit


@pytest.fixture
def no_program_raises(monkeypatch):
    """`jit` answers an exception by recording again, which would hide a fault of the compiler."""
    compile_program = jit.compile_program

    def strictly(program, snapshot):
        compiled = compile_program(program, snapshot)

        def run(*inputs):
            try:
                return compiled.run(*inputs)
            except Exception as error:
                pytest.fail(f"{error!r} in\n{compiled.source}")

        return compiled._replace(run=run)

    monkeypatch.setattr(jit, "compile_program", strictly)
