"""The fields of Sparkplug B's payload that are read, from which protobuf makes its codec.

A module from protoc would tie Tidegate to the versions of protobuf that came after it.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = ("uint32 int", "uint64 long", "float float", "double double", "bool bool", "string text")
VALUE = "value"
"""The name of the choice among the fields that can hold a value."""

_FIELDS = {
    "Payload": {
        1: "uint64 timestamp",
        2: "Metric[] metrics",
        3: "uint64 seq",
        4: "string uuid",
        5: "bytes body",
    },
    "Metric": {
        1: "string name",
        2: "uint64 alias",
        3: "uint64 timestamp",
        4: "uint32 datatype",
        5: "bool is_historical",
        7: "bool is_null",
        9: "Properties properties",
    },
    "Properties": {1: "string[] keys", 2: "Property[] values"},
    "Property": {},
    "Template": {2: "Metric[] metrics", 5: "bool is_definition"},
    "DataSet": {2: "string[] columns", 3: "uint32[] types", 4: "Row[] rows"},
    "Row": {1: "Cell[] cells"},
    "Cell": {},
}
_VALUES = {
    "Metric": enumerate((*_SCALARS, "bytes bytes", "DataSet dataset", "Template template"), 10),
    "Property": enumerate(_SCALARS, 3),
    "Cell": enumerate(_SCALARS, 1),
}


def _field(number: int, declaration: str) -> _Field:
    type_, name = declaration.split()
    label = _Field.LABEL_REPEATED if type_.endswith("[]") else _Field.LABEL_OPTIONAL
    field, type_ = _Field(name=name, number=number, label=label), type_.removesuffix("[]")
    if type_ in _FIELDS:
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".{type_}"
    else:
        field.type = _Field.Type.Value(f"TYPE_{type_.upper()}")
    return field


def _payload_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto", syntax="proto2")
    for name, fields in _FIELDS.items():
        message = file.message_type.add(name=name, field=[_field(*each) for each in fields.items()])
        if name in _VALUES:
            message.oneof_decl.add(name=VALUE)
            for each in _VALUES[name]:
                message.field.append(_field(*each))
                message.field[-1].oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()
