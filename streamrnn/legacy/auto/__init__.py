"""AutoLearner up to format 3: a blend of Kalman-trained learners, and then an ensemble round it."""
