"""The type `ini`: a configuration file, as a map from sections to their settings."""

import configparser

import msgpack
from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.converter import Given, Given_Path, Staged
from wit_world.exports.manifest import Description, TypeOffer
from wit_world.imports.host import Source

CHUNK_BYTES = 128 * 1024


class Manifest(exports.Manifest):
    def describe(self) -> Description:
        types = [TypeOffer(name="ini", takes_path=True)]
        return Description(name="ini", version="0.1.0", types=types, formats=[], renderers=[])


class Converter(exports.Converter):
    """`Err` carries a message to the user. Any other exception is a trap."""

    def check(self, type: str, options: bytes) -> None:
        if msgpack.unpackb(options):
            raise Err(f"the type `{type}` has no options")

    def stage(self, type: str, input: Given, options: bytes) -> Staged:
        if not isinstance(input, Given_Path):
            raise Err(f"an input of type `{type}` is given as a path")
        self.read(type, input.value, options)
        return Staged(content=None, value=None)

    def read(self, type: str, output: Source, options: bytes) -> bytes:
        parser = CaseKeepingParser(interpolation=None)
        try:
            parser.read_string(read_all(output).decode().removeprefix("\ufeff"), source="the file")
        except (configparser.Error, UnicodeDecodeError) as error:
            raise Err(str(error)) from error
        data: bytes = msgpack.packb({name: dict(parser[name]) for name in parser.sections()})
        return data


class CaseKeepingParser(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def read_all(source: Source) -> bytearray:
    content = bytearray()
    with source:
        while chunk := source.read(len(content), CHUNK_BYTES):
            content += chunk
    return content
