import java.util.Collections;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;

/** SparkAllreduce WINDOW PARTITIONS...: prints the seconds of a step that sums one double. */
public final class SparkAllreduce {
  // The JIT compiler needs this many windows to settle.
  private static final int WARM_UP_WINDOWS = 5;

  private static double secondsPerStep(JavaRDD<Double> partitions, double window) {
    long began = System.nanoTime();
    double sum = 0;
    for (long steps = 1; ; steps++) {
      // So small a value travels faster in the task than as a broadcast variable.
      double previous = sum;
      sum = partitions.map(value -> value + previous % 2).reduce(Double::sum);
      double seconds = (System.nanoTime() - began) / 1e9;
      if (seconds >= window) {
        return seconds / steps;
      }
    }
  }

  private static JavaRDD<Double> partitions(JavaSparkContext spark, String argument) {
    int count = Integer.parseInt(argument);
    return spark.parallelize(Collections.nCopies(count, 1.0), count);
  }

  public static void main(String[] arguments) {
    double window = Double.parseDouble(arguments[0]);
    try (JavaSparkContext spark = new JavaSparkContext()) {
      spark.setLogLevel("ERROR");
      secondsPerStep(partitions(spark, arguments[1]), WARM_UP_WINDOWS * window);
      for (int i = 1; i < arguments.length; i++) {
        System.out.println(secondsPerStep(partitions(spark, arguments[i]), window));
      }
    }
  }
}
