import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.*;
import org.apache.hadoop.mapreduce.lib.output.*;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/** SequenceFiles add|none|record|block INPUT OUTPUT: sum a SequenceFile by key, or write lines to one. */
public class SequenceFiles {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setInt("mapreduce.client.completion.pollinterval", 50);
    conf.setInt("mapreduce.local.map.tasks.maximum", Runtime.getRuntime().availableProcessors());
    Job job = Job.getInstance(conf);
    FileInputFormat.addInputPath(job, new Path(args[1]));
    FileInputFormat.setMaxInputSplitSize(job, 16 << 20);
    FileOutputFormat.setOutputPath(job, new Path(args[2]));
    if (args[0].equals("add")) {
      job.setInputFormatClass(SequenceFileInputFormat.class);
      job.setCombinerClass(LongSumReducer.class);
      job.setReducerClass(LongSumReducer.class);
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(LongWritable.class);
    } else {
      job.setNumReduceTasks(0);
      job.setOutputFormatClass(SequenceFileOutputFormat.class);
      FileOutputFormat.setCompressOutput(job, !args[0].equals("none"));
      if (!args[0].equals("none"))
        SequenceFileOutputFormat.setOutputCompressionType(job, SequenceFile.CompressionType.valueOf(args[0].toUpperCase()));
    }
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
