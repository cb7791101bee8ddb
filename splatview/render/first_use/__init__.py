"""What is found out about an adapter when each path is first used on it: is it right, and which is faster?"""
