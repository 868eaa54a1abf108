"""confluent-kafka's deserializers and river: deserializing.py FORMAT BROKERS REGISTRY TOPIC FEATURE..."""

import json
import sys
import time
import uuid

from confluent_kafka import Consumer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessages
from river.naive_bayes import GaussianNB

SECONDS = 3


def event_class(names):
    """What protoc would generate."""
    file = FileDescriptorProto(name="event.proto", syntax="proto3")
    event, features = file.message_type.add(name="Event"), file.message_type.add(name="Features")
    for number, name in enumerate(names, 1):
        features.field.add(name=name, number=number, type=Field.TYPE_DOUBLE)
    event.field.add(name="id", number=1, type=Field.TYPE_STRING)
    event.field.add(name="label", number=2, type=Field.TYPE_STRING)
    event.field.add(name="features", number=3, type=Field.TYPE_MESSAGE, type_name=".Features")
    return GetMessages([file])["Event"]


def serializer(format, url, names):
    registry = SchemaRegistryClient({"url": url})
    if format == "Protobuf":
        serialize = ProtobufSerializer(message := event_class(names), registry)
        return lambda event, context: serialize(message(**event), context)
    features = {"type": "record", "name": "Features", "fields": [{"name": name, "type": "double"} for name in names]}
    fields = [
        {"name": "id", "type": "string"},
        {"name": "label", "type": "string"},
        {"name": "features", "type": features},
    ]
    return AvroSerializer(registry, json.dumps({"type": "record", "name": "Event", "fields": fields}))


def main(format, brokers, url, topic, *names):
    model, context = GaussianNB(), SerializationContext(topic, MessageField.VALUE)
    avro, protobuf = AvroDeserializer(SchemaRegistryClient({"url": url})), ProtobufDeserializer(event_class(names))
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    done, began, began_cpu_s = 0, None, 0
    while began is None or time.monotonic() < began + SECONDS:
        records = consumer.consume(2000, 0.1)
        if records and not began:
            began, began_cpu_s = time.monotonic(), time.process_time()
        for record in records:
            if format == "Avro":
                event = avro(record.value(), context)
                model.learn_one(event["features"], event["label"])
            else:
                features = (event := protobuf(record.value(), context)).features
                model.learn_one({name: getattr(features, name) for name in names}, event.label)
        done += len(records)
    print(done / (time.monotonic() - began), (time.process_time() - began_cpu_s) * 1e6 / done)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
