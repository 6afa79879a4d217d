"""Joins the TensorFlow cluster that TF_CONFIG describes, and sums a number from each of its workers."""

import tensorflow as tf


def main() -> None:
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
    total = strategy.reduce("SUM", strategy.run(lambda: tf.constant(resolver.task_id + 1.0)), axis=None)
    print(f"process {resolver.task_id} of {strategy.num_replicas_in_sync}: sum {int(total)}")


if __name__ == "__main__":
    main()
