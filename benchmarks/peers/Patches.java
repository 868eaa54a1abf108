import com.yahoo.labs.samoa.instances.Instance;
import java.util.ArrayDeque;
import moa.classifiers.meta.StreamingRandomPatches;
import moa.core.Utils;
import moa.streams.ArffFileStream;

/** MOA's streaming random patches with 30 trees, test-then-train: Patches TABLE.arff DELAY. Prints the accuracy. */
public class Patches {
  public static void main(String[] given) {
    var stream = new ArffFileStream(given[0], -1);
    stream.prepareForUse();
    var model = new StreamingRandomPatches();
    model.ensembleSizeOption.setValue(30);
    model.setModelContext(stream.getHeader());
    model.prepareForUse();

    var waiting = new ArrayDeque<Instance>();
    int delay = Integer.parseInt(given[1]), right = 0, count = 0;
    for (; stream.hasMoreInstances(); count++) {
      Instance event = stream.nextInstance().getData();
      if (Utils.maxIndex(model.getVotesForInstance(event)) == (int) event.classValue()) right++;
      waiting.add(event);
      if (waiting.size() > delay) model.trainOnInstance(waiting.remove());
    }
    System.out.println("{\"accuracy\": " + (double) right / count + "}");
  }
}
