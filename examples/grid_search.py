"""Tune a scikit-learn estimator on the Wisconsin breast cancer data that scikit-learn carries."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split

import quickwood as lgb

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

grid = {"num_leaves": [4, 16], "learning_rate": [0.05, 0.2]}
search = GridSearchCV(lgb.LGBMClassifier(n_estimators=40, verbosity=-1), grid, cv=3)
search.fit(X_train, y_train)

print(search.best_params_)
print(f"accuracy: {search.score(X_test, y_test):.3f}")
