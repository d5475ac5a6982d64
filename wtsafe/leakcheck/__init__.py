"""The experiment behind `leaks`: does a copy of used dependencies change a verdict?"""
