"""A library laid out for other people's projects: a CMake target and an Arduino library."""

from firmware_gen.ctext import render
from firmware_gen.library.application import application_sources
from firmware_gen.library.emit import Library, emit_library
from firmware_gen.library.settings import ListenSettings
from firmware_gen.library.spec import ClassifierSpec
from firmware_gen.toolchain import Sources


def package_library(
    library: Library, spec: ClassifierSpec, listen: ListenSettings
) -> dict[str, str]:
    """Return the files of the folders `library` and `arduino`, by relative path."""
    name = library.name
    portable = emit_library(spec, listen, cpu="portable", name=name).files

    def rendered(template: str) -> str:
        return render(
            f"library/{template}.j2",
            name=name,
            NAME=name.upper(),
            cpu=library.cpu,
            spec=spec,
            units=_units(library.files),
            portable_units=_units(portable),
        )

    arduino = f"arduino/{name}"
    folders = {
        "library": library.files | {"CMakeLists.txt": rendered("CMakeLists.txt")},
        "library/portable": portable,
        arduino: {"library.properties": rendered("arduino/library.properties")},
        f"{arduino}/src": library.files,
        f"{arduino}/examples/Listen": {"Listen.ino": rendered("arduino/Listen.ino")},
        f"{arduino}/examples/Harness": {"Harness.ino": rendered("arduino/Harness.ino")}
        | application_sources(name, listen),
    }
    return {
        f"{folder}/{file}": text
        for folder, files in folders.items()
        for file, text in files.items()
    }


def _units(files: Sources) -> list[str]:
    return sorted(file for file in files if file.endswith(".c"))
