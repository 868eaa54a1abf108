import com.fasterxml.jackson.core.*;
import com.yahoo.labs.samoa.instances.*;
import java.io.*;
import java.time.Duration;
import java.util.*;
import moa.classifiers.bayes.NaiveBayes;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Kafka's Java client, Jackson's streaming parser and MOA's NaiveBayes, for 20 numbers and 5 classes. */
public class Moa {
  static final int WIDTH = 20, EVENTS_A_TRANSACTION = 50_000;
  static final List<String> CLASSES = List.of("c0", "c1", "c2", "c3", "c4");
  static final JsonFactory JSON = JsonFactory.builder()
      .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER).build();

  final Map<String, Integer> columns = new HashMap<>();
  final NaiveBayes model = new NaiveBayes();
  final ByteArrayOutputStream out = new ByteArrayOutputStream();
  final InstancesHeader header;
  String id;

  Moa() {
    List<Attribute> attributes = new ArrayList<>();
    for (int j = 0; j < WIDTH; j++) {
      attributes.add(new Attribute("f" + j));
      columns.put("f" + j, j);
    }
    attributes.add(new Attribute("label", new ArrayList<>(CLASSES)));
    Instances stream = new Instances("stream", attributes, 0);
    stream.setClassIndex(WIDTH);
    header = new InstancesHeader(stream);
    model.setModelContext(header);
    model.prepareForUse();
    Random random = new Random();
    for (int i = 0; i < 1000; i++) {
      double[] values = random.doubles(WIDTH + 1, -2, 2).toArray();
      values[WIDTH] = i % CLASSES.size();
      model.trainOnInstance(instance(values));
    }
  }

  Instance instance(double[] values) {
    Instance instance = new DenseInstance(1, values);
    instance.setDataset(header);
    return instance;
  }

  Instance read(byte[] event) throws IOException {
    double[] values = new double[WIDTH + 1];
    try (JsonParser parser = JSON.createParser(event)) {
      parser.nextToken();
      for (String part; (part = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        if (part.equals("id")) id = parser.getText();
        else if (part.equals("label")) values[WIDTH] = CLASSES.indexOf(parser.getText());
        else for (String name; (name = parser.nextFieldName()) != null; ) {
          parser.nextToken();
          values[columns.get(name)] = parser.getDoubleValue();
        }
      }
    }
    return instance(values);
  }

  byte[] predict(Instance event) throws IOException {
    double[] votes = model.getVotesForInstance(event);
    double total = 0;
    int best = 0;
    for (int c = 0; c < votes.length; c++) {
      total += votes[c];
      if (votes[c] > votes[best]) best = c;
    }
    out.reset();
    try (JsonGenerator json = JSON.createGenerator(out)) {
      json.writeStartObject();
      json.writeStringField("id", id);
      json.writeStringField("label", CLASSES.get(best));
      json.writeObjectFieldStart("posteriors");
      for (int c = 0; c < votes.length; c++) json.writeNumberField(CLASSES.get(c), votes[c] / total);
    }
    return out.toByteArray();
  }

  public static void main(String[] given) throws IOException {
    boolean learns = given[0].equals("learn");
    var consumer = new KafkaConsumer<>(
        Map.<String, Object>of("bootstrap.servers", given[1], "group.id", UUID.randomUUID().toString(),
            "auto.offset.reset", "earliest", "enable.auto.commit", false, "max.poll.records", 10_000,
            "isolation.level", "read_committed", "receive.buffer.bytes", -1),
        new ByteArrayDeserializer(), new ByteArrayDeserializer());
    consumer.subscribe(List.of(given[2]));
    KafkaProducer<byte[], byte[]> producer = learns ? null : new KafkaProducer<>(
        Map.<String, Object>of("bootstrap.servers", given[1], "transactional.id", UUID.randomUUID().toString(),
            "linger.ms", 20, "batch.size", 500_000, "retry.backoff.ms", 10),
        new ByteArraySerializer(), new ByteArraySerializer());
    if (!learns) producer.initTransactions();

    Moa peer = new Moa();
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    long left = Long.parseLong(given[4]), timed = 0, began = 0, beganCpu = 0, uncommitted = 0;
    while (left > 0) {
      var records = consumer.poll(Duration.ofSeconds(1));
      offsets.putAll(records.nextOffsets());
      for (var record : records) {
        Instance event = peer.read(record.value());
        if (learns) {
          peer.model.trainOnInstance(event);
          continue;
        }
        if (uncommitted++ == 0) producer.beginTransaction();
        producer.send(new ProducerRecord<>(given[3], record.key(), peer.predict(event)));
      }
      left -= records.count();
      if (uncommitted >= EVENTS_A_TRANSACTION || (uncommitted > 0 && left == 0)) {
        producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
        producer.commitTransaction();
        uncommitted = 0;
      }
      if (timed == 0 && !records.isEmpty()) {
        timed = left;
        began = System.nanoTime();
        beganCpu = cpuNanos();
      }
    }
    System.out.println(timed * 1e9 / (System.nanoTime() - began) + " " + (cpuNanos() - beganCpu) / 1e3 / timed);
    System.exit(0);
  }

  private static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }
}
