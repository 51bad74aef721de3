import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.*;

/** Real Hadoop for the tests. Each line of stdin is a command, with tabs between its words. */
public class Reference {
  static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
  static final HexFormat HEX = HexFormat.of();

  public static class Words extends org.apache.hadoop.mapreduce.Mapper<LongWritable, Text, Text, LongWritable> {
    static final Pattern WORD = Pattern.compile("[^\\p{IsWhite_Space}\\x1c-\\x1f]+");  // As Python's split().

    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      for (Matcher word = WORD.matcher(line.toString()); word.find();) context.write(new Text(word.group()), new LongWritable(1));
    }
  }

  /** wordcount IN OUT: prints four of the job's counters. */
  static void wordcount(Configuration conf, String[] args) throws Exception {
    Job job = Job.getInstance(conf);
    job.setMapperClass(Words.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setReducerClass(LongSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    org.apache.hadoop.mapreduce.lib.input.FileInputFormat.addInputPath(job, new Path(args[0]));
    org.apache.hadoop.mapreduce.lib.output.FileOutputFormat.setOutputPath(job, new Path(args[1]));
    if (!job.waitForCompletion(false)) throw new IOException("the job failed");
    for (String name : List.of("MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS", "REDUCE_INPUT_GROUPS", "REDUCE_OUTPUT_RECORDS"))
      OUT.println(name + " " + job.getCounters().findCounter(TaskCounter.valueOf(name)).getValue());
  }

  /** identity IN OUT: a job of the old API, which Streaming uses. -D chooses its classes. */
  static void identity(Configuration conf, String[] args) throws Exception {
    JobConf job = new JobConf(conf);
    if (job.get("mapred.input.format.class") == null) job.setInputFormat(KeyValueTextInputFormat.class);
    if (job.get("mapreduce.job.output.key.class") == null) job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    FileInputFormat.setInputPaths(job, args[0]);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    JobClient.runJob(job);
  }

  static Writable parse(String kind, String text) {
    return switch (kind) {
      case "Text" -> new Text(HEX.parseHex(text));
      case "BytesWritable" -> new BytesWritable(HEX.parseHex(text));
      case "IntWritable" -> new IntWritable(Integer.parseInt(text));
      case "LongWritable" -> new LongWritable(Long.parseLong(text));
      case "DoubleWritable" -> new DoubleWritable(Double.parseDouble(text));
      default -> NullWritable.get();
    };
  }

  static String show(Object value) {
    if (value instanceof BinaryComparable bytes) return HEX.formatHex(bytes.getBytes(), 0, bytes.getLength());
    return value.toString();
  }

  /** write TEXT SEQUENCEFILE KEY VALUE TYPE CODEC: from `key,value` lines, in which strings are hex. */
  static void write(Configuration conf, String[] args) throws Exception {
    var codec = (CompressionCodec) ReflectionUtils.newInstance(conf.getClassByName("org.apache.hadoop.io.compress." + args[5]), conf);
    try (var writer = SequenceFile.createWriter(conf,
        SequenceFile.Writer.file(new Path(args[1])),
        SequenceFile.Writer.keyClass(conf.getClassByName("org.apache.hadoop.io." + args[2])),
        SequenceFile.Writer.valueClass(conf.getClassByName("org.apache.hadoop.io." + args[3])),
        SequenceFile.Writer.compression(SequenceFile.CompressionType.valueOf(args[4]), codec))) {
      for (String line : java.nio.file.Files.readAllLines(java.nio.file.Path.of(args[0]))) {
        String[] sides = line.split(",", -1);
        writer.append(parse(args[2], sides[0]), parse(args[3], sides[1]));
      }
    }
  }

  /** read SEQUENCEFILE TEXT: its classes and compression, then such lines. It reads in five splits. */
  static void read(Configuration conf, String[] args) throws Exception {
    JobConf job = new JobConf(conf);
    FileInputFormat.setInputPaths(job, args[0]);
    var format = new SequenceFileInputFormat<Writable, Writable>();
    try (var text = new PrintWriter(args[1]); var file = new SequenceFile.Reader(conf, SequenceFile.Reader.file(new Path(args[0])))) {
      text.println(file.getKeyClass().getSimpleName() + " " + file.getValueClass().getSimpleName() + " " + file.getCompressionType());
      for (InputSplit split : format.getSplits(job, 5)) {
        try (var reader = format.getRecordReader(split, job, Reporter.NULL)) {
          Writable key = reader.createKey(), value = reader.createValue();
          while (reader.next(key, value)) text.println(show(key) + "," + show(value));
        }
      }
    }
  }

  public static void main(String[] unused) throws Exception {
    var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line : commands.lines().toList()) {
      String[] words = line.split("\t");
      Configuration conf = new Configuration();
      conf.set("mapreduce.client.completion.pollinterval", "20");
      conf.set("mapreduce.task.io.sort.mb", "16");
      conf.set("hadoop.tmp.dir", System.getProperty("java.io.tmpdir"));
      conf.set("mapreduce.jobtracker.staging.root.dir", System.getProperty("java.io.tmpdir") + "/staging");
      if (words[0].equals("stream")) {  // The arguments of hadoop-streaming.jar. Prints its exit code.
        OUT.println(ToolRunner.run(conf, new org.apache.hadoop.streaming.StreamJob(), Arrays.copyOfRange(words, 1, words.length)));
        continue;
      }
      String[] args = new GenericOptionsParser(conf, Arrays.copyOfRange(words, 1, words.length)).getRemainingArgs();
      switch (words[0]) {
        case "wordcount" -> wordcount(conf, args);
        case "identity" -> identity(conf, args);
        case "write" -> write(conf, args);
        case "read" -> read(conf, args);
        case "get" -> { for (String name : args) OUT.println(conf.get(name)); }
        default -> throw new IllegalArgumentException(words[0]);
      }
    }
  }
}
